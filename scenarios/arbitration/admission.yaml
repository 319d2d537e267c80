# Three apps whose models do not all fit, under each admission policy, with ten hot seconds.
format: 1
name: admission
duration: 60s
pressure:
  - {cause: heat, at: 40s, lasts: 10s, budget: 1}
clients:
  - name: camera
    uid: 10101
    app_priority: 100
    load: 60ms
    run: 8ms
    timeout: 100ms
    arrivals: {every: 33.3ms, start: 10s, stop: 30s}
  - name: captions
    uid: 10202
    app_priority: 200
    size: medium
    load: 400ms
    unload: 20ms
    linger: 1s
    run: 40ms
    jitter: 10%
    failures: 1%
    arrivals: {pattern: poisson, every: 2s, burst: 5}
  - name: assistant
    uid: 10303
    app_priority: 400
    size: large
    load: 1.5s
    unload: 50ms
    run: 90ms
    jitter: 20%
    arrivals: {pattern: closed}
variants:
  status-quo: {policy: status-quo}
  turn-taking: {policy: turn-taking}
  budget: {policy: budget}
