-- Joins the run that is going on or is to be resumed, or else clears the state for a new one.
-- The history has to name the latter, since Redis may have gone back to an older snapshot.
local run = KEYS[4]
local proposed, to_resume = unpack(ARGV, 3)
if is_alone() and redis.call('GET', run) ~= to_resume then
    redis.call('DEL', dead, hands)
    for i = 4, #KEYS do redis.call('DEL', KEYS[i]) end
end
redis.call('SETNX', run, proposed)
note_the_write()
return redis.call('GET', run)
