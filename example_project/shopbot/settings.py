ADDONS = {"scrapy_linknorm.Addon": 600}

BOT_NAME = "shopbot"
SPIDER_MODULES = ["shopbot.products", "shopbot.spiders"]
LOG_LEVEL = "INFO"
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

# The spiders in spiders.py serve the shop on this port while they run. 0 takes any free one.
SHOP_PORT = 8765
# Their shop has changed a little on day 2. The spider "products" needs shopbot.serve instead.
SHOP_DAY = 1
HTTPPROXY_ENABLED = False
