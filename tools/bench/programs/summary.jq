# Group the requests of a log by section, and summarise each.
map(. + { section: (.path | split("/")[1]), label: "\(.user):\(.status)" })
| group_by(.section)
| map({
    section: .[0].section,
    bytes: (map(.bytes) | add),
    labels: (map(.label) | unique | length),
    words: ([.[].words[]] | unique | length)
})
