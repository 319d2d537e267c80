# A foreground camera stream beside a background LLM. The camera keeps its P99 only with priorities.
format: 1
name: camera-and-llm
duration: 60s
clients:
  - name: camera
    uid: 10101
    app_priority: 100
    run: 8ms
    jitter: 5%
    arrivals: {pattern: periodic, every: 33.3ms}
  - name: llm
    uid: 10202
    app_priority: 400
    size: large
    load: 1.5s
    run: 90ms  # one token
    jitter: 20%
    arrivals: {pattern: closed}
variants:
  first-come: {priorities: false}
  priorities: {priorities: true}
