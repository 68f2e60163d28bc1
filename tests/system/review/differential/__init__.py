"""Judges `diff`, `check --within`, `assert` and `query` by what real jobs can do.

A family is a random policy and a few mutations of it, all in one domain, such as mounts or requests. Probe jobs run
under each member and report facts: ("read", "/data/current/pay", "host:/srv/hr/v1/pay") says which file was found at
a path. Every ordered pair of members is then reviewed. If review passes a pair, the new policy may have no fact that
the old one lacks.

    world.py     the host's files, the images and the mock servers
    commands.py  policyc's answers, and jobs
    probe.c      the program of every job
    policy.py    policies as trees, and their text
    domains/     for each domain, its policies, mutations and probes
    oracles.py   what must hold of a family
    campaign.py  many families, and the report
"""
