-- Lets the next worker do what is left to do when a crawl is idle.
local _, _, _, turn = unpack(KEYS, 4)
if redis.call('GET', turn) == worker then redis.call('DEL', turn) end
