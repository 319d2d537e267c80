format: 1
scenario:
  format: 1
  name: frozen
  device: emu:rk3566
  workload:
    runtime: litert
    model: net.yaml
    backend: gpu
    precision: fp16
  lock:
    gpu: 600MHz
  load:
    rate: 1fps
    deadline: 2s
  measure:
    warmup: 1
    iterations: 12
    sample_rate: 0.5Hz
  expect:
    p50: <= 2s
cases:
- id: case-7d664522
  params: {}
  settings:
    workload:
      runtime: litert
      model: /models/net.yaml
      inputs: []
      backend: gpu
      precision: fp16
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
      rate: 1.0
      arrivals: fixed
      phase: 0s
      deadline: 2s
    measure:
      warmup: 1
      iterations: 12
      time_limit: 60.0
      timeout: 600.0
      sample_rate: 0.5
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
      p50: <= 2s
      metrics: {}
    allow: []
    deny: []
