format: 1
duration: 2s
clients:
  - {name: camera, uid: 10101, app_priority: 100, load: 60ms, run: 8ms, arrivals: {every: 100ms}}
  - {name: captions, uid: 10202, app_priority: 200, load: 400ms, run: 40ms, arrivals: {every: 500ms}}
