-- Returns the record KEYS[1] if its revision is above ARGV[1]. One of more than ARGV[2] bytes comes without content.
local revision = redis.call('HGET', KEYS[1], 'revision')
if (tonumber(revision) or 0) <= tonumber(ARGV[1]) then return false end
if redis.call('HSTRLEN', KEYS[1], 'body') + redis.call('HSTRLEN', KEYS[1], 'profile') > tonumber(ARGV[2]) then
  return {revision, false, false}
end
return redis.call('HMGET', KEYS[1], 'revision', 'body', 'profile')
