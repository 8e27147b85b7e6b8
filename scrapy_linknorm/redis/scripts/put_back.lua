-- Puts back what a worker has in hand. It also ends the lease, unless the caller goes on under it.
local returned, suspects, returned_starts, turn = unpack(KEYS, 4)
local whose, as_it_ran_out = unpack(ARGV, 3)
local has_died = as_it_ran_out ~= ''
-- Its worker may be back, or another one may have been quicker.
if has_died and redis.call('HGET', leases, whose) ~= as_it_ran_out then return false end
local notes, count = redis.call('HGETALL', hands), 0
for i = 1, #notes, 2 do
    local owner, name = string.match(notes[i], '(%S+) (%S+)')
    if owner == whose then
        local deaths = tonumber(string.sub(notes[i + 1], 1, 1)) + (has_died and 1 or 0)
        local list = name == 'start' and returned_starts or deaths == 2 and suspects or returned
        redis.call('LPUSH', list, math.min(deaths, 9) .. string.sub(notes[i + 1], 2))
        redis.call('HDEL', hands, notes[i])
        count = count + 1
    end
end
if whose ~= worker then
    if redis.call('GET', turn) == whose then redis.call('DEL', turn) end
    if has_died then redis.call('HSET', dead, whose, as_it_ran_out) end
    redis.call('HDEL', leases, whose)
end
return {count, is_alone(), redis.call('EXISTS', dead)}
