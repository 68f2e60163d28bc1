rule key {
  strings: $a = "KEY"
  condition: $b
}
