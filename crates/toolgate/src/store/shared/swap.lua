-- Replaces the record KEYS[1] if it is at the revision that the writer started from, or is absent.
-- Otherwise returns it, to be merged. ARGV: lifetime, revision, body, profile, base, largest size.
local stored = tonumber(redis.pcall('HGET', KEYS[1], 'revision'))
if stored and stored ~= tonumber(ARGV[5]) then
  local size = redis.call('HSTRLEN', KEYS[1], 'body') + redis.call('HSTRLEN', KEYS[1], 'profile')
  if size <= tonumber(ARGV[6]) then return redis.call('HMGET', KEYS[1], 'revision', 'body', 'profile') end
end
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'revision', ARGV[2], 'body', ARGV[3], 'profile', ARGV[4])
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return false
