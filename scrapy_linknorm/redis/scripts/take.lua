-- Takes one request or start URL, and notes it as in this worker's hand.
-- A note is one digit, the number of workers that have died with it, and then the entry.
local returned, suspects, returned_starts, turn, source = unpack(KEYS, 4)
local name, how, given, has_an_empty_hand = unpack(ARGV, 3)
local field = worker .. ' ' .. name
if name == 'start' then returned = returned_starts end

local function from_the_source()
    if how == 'given' then return given ~= '' and given end
    if how ~= 'lowest' and how ~= 'highest' then return redis.call(how, source) end
    local rank = how == 'lowest' and 0 or -1
    local entry = redis.call('ZRANGE', source, rank, rank)[1]
    if entry then redis.call('ZREMRANGEBYRANK', source, rank, rank) end
    return entry
end

redis.call('HDEL', hands, worker .. ' claimed')
-- It is there already if the answer to the last call got lost.
local note = redis.call('HGET', hands, field)
if not note and given == '' then note = redis.call('RPOP', returned) end
if not note then
    local entry = from_the_source()
    note = entry and '0' .. entry
end
if not note and has_an_empty_hand == '1' then note = redis.call('RPOP', suspects) end
if not note then return false end
redis.call('HSET', hands, field, note)
if redis.call('GET', turn) == worker then redis.call('DEL', turn) end
note_the_write()
return note
