format: 1
scenario:
  format: 1
  name: single
  device: emu:rk3566
  workload:
    runtime: litert
    model: small-warper.yaml
    backend: gpu
    precision: fp16
    layers: true
  lock:
    gpu: 600MHz
  measure:
    warmup: 1
    iterations: 10
    rounds: 2
    sample_rate: 1Hz
  expect:
    p50: <= 2s
    model_ratio: 3
cases:
- id: case-12960d5c
  params: {}
  settings:
    workload:
      runtime: litert
      model: /bench/small-warper.yaml
      inputs: []
      backend: gpu
      precision: fp16
      options: {}
      cache: false
      layers: true
      launches: false
      library: []
      args: []
      files: []
      env: {}
    streams: {}
    params: {}
    lock:
      gpu:
        min: 600MHz
        max: 600MHz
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
      iterations: 10
      time_limit: 60.0
      timeout: 600.0
      sample_rate: 1.0
      retries: 0
      rounds: 2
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
      p50: <= 2s
      model_ratio: <= 3
      metrics: {}
    allow: []
    deny: []
