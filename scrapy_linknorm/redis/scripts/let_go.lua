-- Removes one held request, and its key from the index if no other is left under it.
local held, requests = unpack(KEYS, 4)
local key, slot = unpack(ARGV, 3)
redis.call('HDEL', requests, slot)
if redis.call('EXISTS', requests) == 0 then redis.call('SREM', held, key) end
