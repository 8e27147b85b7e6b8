-- The rule runs in Python, on a guess at what Redis holds. This records its decision if the guess
-- was right, and otherwise answers with the truth. Most guesses are right.
local seen, aliases, records, held, epoch, of_alias, of_hold = unpack(KEYS, 4)
local guess, fingerprint, is_new, entry, hold_key, slot, request, asked = unpack(ARGV, 3)
-- People delete the set to crawl everything again. Held requests stay, as queued ones do.
if redis.call('EXISTS', seen) == 0 then redis.call('DEL', aliases, records, epoch) end
local function answer(truth) return {truth, redis.call('GET', epoch) or ''} end
if last_write == call then return answer(guess) end
local waiting = redis.call('HGET', of_alias, fingerprint)
local truth = redis.call('SISMEMBER', seen, fingerprint) .. '|'
truth = truth .. (waiting and string.match(waiting, '^%d+') or '-')
for i = 11, 10 + asked do
    local text = redis.call('HGET', records, ARGV[i]) or redis.call('HGET', aliases, ARGV[i])
    truth = truth .. '|' .. (text or '-')
end
if truth ~= guess then return answer(truth) end
if hold_key ~= '' then
    -- The index first, so that a call which is refused half-way has not hidden its request.
    redis.call('SADD', held, hold_key)
    redis.call('HSET', of_hold, slot, request)
end
for i = 11 + asked, #ARGV, 2 do
    local name, text = ARGV[i], ARGV[i + 1]
    local trace, kind = string.match(text, '^(%S*) ?(.?)')
    if kind ~= 'u' then redis.call('HSET', aliases, name, trace) end
    if kind == '' then redis.call('HDEL', records, name)
    else redis.call('HSET', records, name, text) end
end
-- The worker may die before it has queued the request, which nobody else would then accept.
if entry ~= '' then redis.call('HSET', hands, worker .. ' claimed', '0' .. entry) end
if is_new == '1' or hold_key ~= '' then note_the_write() end
-- Late, so that a call which is refused half-way has not hidden its page.
if is_new == '1' then redis.call('SADD', seen, fingerprint) end
redis.call('SETNX', epoch, now)
return answer(truth)
