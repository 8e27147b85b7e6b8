-- Queues a request, and drops the note that its claim has left.
local queue = KEYS[4]
local how, score, entry = unpack(ARGV, 3)
if last_write == call then return end
if how == 'ZADD' then redis.call('ZADD', queue, score, entry) end
if how == 'LPUSH' then redis.call('LPUSH', queue, entry) end
redis.call('HDEL', hands, worker .. ' claimed')
note_the_write()
