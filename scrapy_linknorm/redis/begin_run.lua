-- Joins the run that is going on or was paused, or else clears the state for a new one.
-- The history has to vouch for a pause, since Redis may have gone back to an older snapshot.
local workers, run = KEYS[1], KEYS[2]
local channel, proposed, paused = unpack(ARGV)
local is_running, was_killed = false, false
for _, worker in ipairs(redis.call('SMEMBERS', workers)) do
    if redis.call('PUBSUB', 'NUMSUB', worker)[2] > 0 then is_running = true else was_killed = true end
end
if not is_running and (was_killed or redis.call('GET', run) ~= paused) then
    for _, key in ipairs(KEYS) do redis.call('DEL', key) end
end
redis.call('SADD', workers, channel)
redis.call('SETNX', run, proposed)
return redis.call('GET', run)
