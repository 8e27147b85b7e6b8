"""Finding out which merging flags are safe for a site.

Candidate rules are mined from the crawl's URLs and checked on its pages, after Bar-Yossef, Keidar
and Schonfeld, "Do Not Crawl in the DUST" (2007).
"""
