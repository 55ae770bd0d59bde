-- Returns the revision and body of each entry in KEYS. ARGV has two numbers for each: the revision that the asker
-- has, and the largest size. A body that is not later, or is too large, comes empty.
local found = {}
for place, key in ipairs(KEYS) do
  local known, largest = tonumber(ARGV[2 * place - 1]), tonumber(ARGV[2 * place])
  local stored = redis.pcall('HGET', key, 'revision')
  local revision, body = 0, ''
  if type(stored) == 'string' and #stored <= 16 and stored:match('^%d+$') then
    revision = tonumber(stored)
    if revision > known and redis.call('HSTRLEN', key, 'body') <= largest then
      body = redis.call('HGET', key, 'body') or ''
    end
  elseif stored then
    -- It is not an entry, which the asker is to hear of.
    revision = known + 1
  end
  found[place] = {revision, body}
end
return found
