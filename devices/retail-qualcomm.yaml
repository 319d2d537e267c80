# What the shell user may read follows Qualcomm's reference SELinux policy. Phone makers differ.
format: 1
name: retail-qualcomm
description: A retail Snapdragon on a USB cable, which shows thermal zones and the GPU's load
like: snapdragon-8-gen-3
compute: compute/snapdragon-8-gen-3.yaml
root: false
shell_may_read: ["/sys/class/thermal/*", /sys/class/kgsl/kgsl-3d0/gpubusy, /sys/class/kgsl/kgsl-3d0/gpu_model]
features: [battery, charger, secure_lock_screen, lmh, core_ctl]
