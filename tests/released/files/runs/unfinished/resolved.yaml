format: 1
scenario:
  format: 1
  name: unfinished
  device: emu:rk3566
  workload:
    runtime: litert
    model: small-warper.yaml
    backend: cpu
  measure:
    warmup: 1
    iterations: 6
    sample_rate: 1Hz
  sweep:
    workload.backend:
    - cpu
    - gpu
cases:
- id: cpu-1a125f78
  params:
    workload.backend: cpu
  settings:
    workload:
      runtime: litert
      model: /bench/small-warper.yaml
      inputs: []
      backend: cpu
      options: {}
      cache: false
      layers: false
      launches: false
      library: []
      args: []
      files: []
      env: {}
    streams: {}
    params: {}
    lock: {}
    qos:
      cpus: []
      wake_lock: false
      fixed_performance: false
      stop_services: []
    load:
      arrivals: fixed
      phase: 0s
    measure:
      warmup: 1
      iterations: 6
      time_limit: 60.0
      timeout: 600.0
      sample_rate: 1.0
      retries: 0
      rounds: 1
    conditions:
      screen: 'on'
      brightness: 4.0
      doze: keep
      battery_saver: keep
      airplane_mode: keep
      max_skin: 35.0
      cool_timeout: 600.0
      min_battery: 25.0
      abort_battery: 45.0
      max_busy: 30.0
      chamber_timeout: 3600.0
    requires:
      soc: []
      otherwise: skip
    hooks:
      before_run: []
      before_case: []
      after_case: []
      after_run: []
    trace: false
    expect:
      metrics: {}
    allow: []
    deny: []
- id: gpu-d39aec03
  params:
    workload.backend: gpu
  settings:
    workload:
      runtime: litert
      model: /bench/small-warper.yaml
      inputs: []
      backend: gpu
      options: {}
      cache: false
      layers: false
      launches: false
      library: []
      args: []
      files: []
      env: {}
    streams: {}
    params: {}
    lock: {}
    qos:
      cpus: []
      wake_lock: false
      fixed_performance: false
      stop_services: []
    load:
      arrivals: fixed
      phase: 0s
    measure:
      warmup: 1
      iterations: 6
      time_limit: 60.0
      timeout: 600.0
      sample_rate: 1.0
      retries: 0
      rounds: 1
    conditions:
      screen: 'on'
      brightness: 4.0
      doze: keep
      battery_saver: keep
      airplane_mode: keep
      max_skin: 35.0
      cool_timeout: 600.0
      min_battery: 25.0
      abort_battery: 45.0
      max_busy: 30.0
      chamber_timeout: 3600.0
    requires:
      soc: []
      otherwise: skip
    hooks:
      before_run: []
      before_case: []
      after_case: []
      after_run: []
    trace: false
    expect:
      metrics: {}
    allow: []
    deny: []
