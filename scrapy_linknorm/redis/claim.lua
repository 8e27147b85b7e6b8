-- The rule runs in Python, on a guess at what Redis holds. This records its decision if the guess
-- was right, and otherwise answers with the truth. Most guesses are right.
local seen, aliases, records, held, epoch, receipt, writes, of_alias, of_hold = unpack(KEYS)
local worker, call, guess, fingerprint, is_new, hold_key, slot, request, asked = unpack(ARGV)
-- People delete the set to crawl everything again. Held requests stay, as queued ones do.
if redis.call('EXISTS', seen) == 0 then redis.call('DEL', aliases, records, epoch) end
local before = tonumber(redis.call('HGET', writes, worker) or 0)
local after = before
local function answer(truth) return {truth, redis.call('GET', epoch) or '', before, after} end
-- The client repeats a call whose answer got lost, which must not look like a duplicate.
if redis.call('GET', receipt) == call then return answer(guess) end
local waiting = redis.call('HGET', of_alias, fingerprint)
local truth = redis.call('SISMEMBER', seen, fingerprint) .. '|'
truth = truth .. (waiting and string.match(waiting, '^%d+') or '-')
for i = 10, 9 + asked do
    local text = redis.call('HGET', records, ARGV[i]) or redis.call('HGET', aliases, ARGV[i])
    truth = truth .. '|' .. (text or '-')
end
if truth ~= guess then return answer(truth) end
after = redis.call('HINCRBY', writes, worker, 1)
if hold_key ~= '' then
    -- The index first, so that a call which is refused half-way has not hidden its request.
    redis.call('SADD', held, hold_key)
    redis.call('HSET', of_hold, slot, request)
end
for i = 10 + asked, #ARGV, 2 do
    local name, text = ARGV[i], ARGV[i + 1]
    local trace, kind = string.match(text, '^(%S*) ?(.?)')
    if kind ~= 'u' then redis.call('HSET', aliases, name, trace) end
    if kind == '' then redis.call('HDEL', records, name)
    else redis.call('HSET', records, name, text) end
end
if is_new == '1' or hold_key ~= '' then redis.call('SET', receipt, call, 'EX', 3600) end
-- Late, so that a call which is refused half-way has not hidden its page.
if is_new == '1' then redis.call('SADD', seen, fingerprint) end
redis.call('SETNX', epoch, receipt .. call)
return answer(truth)
