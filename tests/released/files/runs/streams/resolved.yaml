format: 1
scenario:
  format: 1
  name: streams
  device: emu:rk3566
  streams:
    tones:
      workload:
        runtime: litert
        model: tone-mapper.yaml
        backend: gpu
        precision: fp16
      load:
        rate: 2fps
    warp:
      workload:
        runtime: litert
        model: small-warper.yaml
        backend: cpu
      load:
        rate: 2fps
  measure:
    warmup: 1
    iterations: 6
    sample_rate: 0.5Hz
cases:
- id: case-a234ff3a
  params: {}
  settings:
    streams:
      tones:
        workload:
          runtime: litert
          model: /bench/tone-mapper.yaml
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
        qos:
          cpus: []
          wake_lock: false
          fixed_performance: false
          stop_services: []
        load:
          rate: 2.0
          arrivals: fixed
          phase: 0s
      warp:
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
        qos:
          cpus: []
          wake_lock: false
          fixed_performance: false
          stop_services: []
        load:
          rate: 2.0
          arrivals: fixed
          phase: 0s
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
      metrics: {}
    allow: []
    deny: []
