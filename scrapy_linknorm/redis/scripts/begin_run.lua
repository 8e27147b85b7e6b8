-- Joins the run that is going on or was paused, or else clears the state for a new one.
-- The history has to vouch for a pause, since Redis may have gone back to an older snapshot.
local run = KEYS[4]
local proposed, paused = unpack(ARGV, 3)
local is_paused = redis.call('GET', run) == paused and redis.call('EXISTS', dead) == 0
if is_alone() and not is_paused and paused ~= 'any' then
    redis.call('DEL', dead, hands)
    for i = 4, #KEYS do redis.call('DEL', KEYS[i]) end
end
redis.call('SETNX', run, proposed)
note_the_write()
return redis.call('GET', run)
