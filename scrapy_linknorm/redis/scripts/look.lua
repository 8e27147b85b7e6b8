-- Says how the crawl stands. If nothing is left to do, it may give this worker the turn.
local returned, suspects, _, turn, queue = unpack(KEYS, 4)
local length, wants_the_turn = unpack(ARGV, 3)
local is_queued = redis.call('EXISTS', returned, suspects) > 0
if queue and redis.call(length, queue) > 0 then is_queued = true end
local is_busy = redis.call('EXISTS', hands) == 1 or (redis.call('GET', turn) or worker) ~= worker
if wants_the_turn == '1' and not is_queued and not is_busy then redis.call('SET', turn, worker) end
return {now, redis.call('HGETALL', leases), is_queued, is_busy}
