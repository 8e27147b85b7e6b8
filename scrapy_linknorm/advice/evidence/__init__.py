"""The fetches of each site, their pairs, the counts for each rule, and probes."""
