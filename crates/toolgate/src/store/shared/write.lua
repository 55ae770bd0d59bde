-- Stores the record KEYS[1] unless the store has a later revision. ARGV: lifetime, revision, body, profile.
if (tonumber(redis.pcall('HGET', KEYS[1], 'revision')) or 0) > tonumber(ARGV[2]) then return end
if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then redis.call('DEL', KEYS[1]) end
redis.call('HSET', KEYS[1], 'revision', ARGV[2], 'body', ARGV[3], 'profile', ARGV[4])
redis.call('PEXPIRE', KEYS[1], ARGV[1])
