-- Every other script runs in the place of SCRIPT, so each call renews its worker's lease.
-- A lease is "<time of its renewal> <number of the worker's last write>".
local leases, dead, hands = unpack(KEYS)
local worker, call = unpack(ARGV)
local time = redis.call('TIME')
local now = string.format('%d.%06d', time[1], time[2])
local last_write = '0'

local function renew()
    if worker ~= '' then redis.call('HSET', leases, worker, now .. ' ' .. last_write) end
end

-- The client repeats a call whose answer got lost, and a script knows that by this number.
local function note_the_write()
    last_write = call
    renew()
end

local function is_alone()
    return #redis.call('HGETALL', leases) == (worker == '' and 0 or 2)
end

local lease = redis.call('HGET', leases, worker) or redis.call('HGET', dead, worker)
if lease then last_write = string.match(lease, '%d+$') end
local write_before = last_write
renew()
local was_taken_for_dead = redis.call('HDEL', dead, worker)

local function script()
    SCRIPT
end

local answer = script() or false
return {write_before, last_write, was_taken_for_dead, answer}
