-- Adds to the pages of sums KEYS[2..], unless the gateway KEYS[1] has made this addition before.
-- ARGV: the addition's number and how long that is kept; then for each page its lifetime, its number of fields, and
-- each field's name and amount.
if (tonumber(redis.call('HGET', KEYS[1], 'added')) or 0) >= tonumber(ARGV[1]) then return 0 end

-- A full server refuses only a script's first write, so all is added or nothing is.
redis.call('HSET', KEYS[1], 'added', ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
local at = 3
for page = 2, #KEYS do
  local lifetime, fields = ARGV[at], tonumber(ARGV[at + 1])
  for field = 1, fields do
    -- One sum that has overflowed must not hold up the others.
    redis.pcall('HINCRBY', KEYS[page], ARGV[at + 2 * field], ARGV[at + 2 * field + 1])
  end
  redis.call('EXPIRE', KEYS[page], lifetime)
  at = at + 2 + 2 * fields
end
return 0
