-- Adds calls to the usage record KEYS[1], whose revision is the number of calls ever counted.
-- ARGV: lifetime, the sender's own revision and body, the most tools to count, then the name of each call.
local limit, first = tonumber(ARGV[4]), 5

local function stored()
  local record = redis.call('HMGET', KEYS[1], 'revision', 'body')
  local usage, size = cjson.decode(record[2] or '{}'), 0
  for name, calls in pairs(usage) do
    assert(type(name) == 'string' and type(calls) == 'number' and calls >= 1 and calls < 2 ^ 32 and calls % 1 == 0)
    size = size + 1
  end
  return assert(tonumber(record[1] or 0)), usage, size
end

local is_readable, revision, usage, size = pcall(stored)
if not is_readable then
  redis.call('DEL', KEYS[1])
  revision, usage, size = 0, {}, 0
end

for position = first, #ARGV do
  local name = ARGV[position]
  while size >= limit and not usage[name] do
    for other, calls in pairs(usage) do
      if calls < 2 then usage[other], size = nil, size - 1 else usage[other] = math.floor(calls / 2) end
    end
  end
  if not usage[name] then size = size + 1 end
  usage[name], revision = math.min((usage[name] or 0) + 1, 2 ^ 32 - 1), revision + 1
end

-- A sender that knows of more calls than the store does is making up for a restart or a lost write.
if tonumber(ARGV[2]) > revision then
  redis.call('HSET', KEYS[1], 'revision', ARGV[2], 'body', ARGV[3])
else
  redis.call('HSET', KEYS[1], 'revision', string.format('%.0f', revision), 'body', cjson.encode(usage))
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
