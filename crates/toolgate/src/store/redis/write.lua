-- Stores the entry KEYS[1], which needs the other KEYS, if it is absent or at the revision that the writer knew.
-- Returns the revision and body that it met instead, or else 0, and the places of the needed entries that are absent.
local key, base, revision, body = KEYS[1], tonumber(ARGV[1]), ARGV[2], ARGV[3]
local is_constant, is_forced, largest = ARGV[4] == '1', ARGV[5] == '1', tonumber(ARGV[6])
local lifetime, needed_until, needed_lifetime = ARGV[7], ARGV[8], ARGV[9]

local stored = redis.pcall('HGET', key, 'revision')
local is_entry = type(stored) == 'string' and #stored <= 16 and stored:match('^%d+$') and tonumber(stored) > 0
if is_entry and not is_constant and tonumber(stored) ~= base then
  local fits = redis.call('HSTRLEN', key, 'body') <= largest
  return {tonumber(stored), fits and redis.call('HGET', key, 'body') or '', {}}
end

local needs, lacking = {}, {}
for place = 2, #KEYS do
  needs[place - 1] = KEYS[place]
  if redis.call('TYPE', KEYS[place]).ok ~= 'hash' then lacking[#lacking + 1] = place - 2 end
end
if #lacking > 0 and not is_forced then return {0, '', lacking} end

-- A full server refuses only a script's first write, so that must be this one.
if stored and not is_entry then redis.call('DEL', key) end
redis.call('HSET', key, 'revision', revision, 'body', body, 'needs', cjson.encode(needs))
if is_constant then needs[#needs + 1] = key else redis.call('PEXPIRE', key, lifetime) end

-- All that it needs must last as long. What was renewed in this period has had its own needs renewed.
while #needs > 0 do
  local needed = table.remove(needs)
  local fields = redis.pcall('HMGET', needed, 'needs', 'until')
  if fields[1] and (tonumber(fields[2]) or 0) < tonumber(needed_until) then
    redis.call('HSET', needed, 'until', needed_until)
    redis.call('PEXPIRE', needed, needed_lifetime)
    local is_list, earlier = pcall(cjson.decode, fields[1])
    for _, other in ipairs(is_list and type(earlier) == 'table' and earlier or {}) do needs[#needs + 1] = other end
  end
end
return {0, '', {}}
