-- Deletes all that a crawl has stored, unless another worker is at it.
if not is_alone() then return false end
redis.call('DEL', dead, hands)
for i = 4, #KEYS do redis.call('DEL', KEYS[i]) end
return true
