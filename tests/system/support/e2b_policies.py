"""The policies that tests/node/e2b.js asks for, beside those of `policygate init`."""

STRICT = """policy strict {
  purpose = "Nothing but files"
  use python.script
  approval { require 1 gateway }
  limits { time = 1h }
  session { purpose = "A test"; idle = 5min; upload = 10KiB; download = 1KiB }
}"""
NODE = """policy cells {
  purpose = "JavaScript cells"
  use node.script
  approval { require 1 gateway }
  session { purpose = "A test"; interpreter = node; step_env = any }
}"""


def offer_e2b_policies(gate):
    gate.offer("strict", "import std.python\n" + STRICT)
    gate.offer("node", "import std.node\n" + NODE)
