# What the shell user may read follows MediaTek's reference SELinux policy. Phone makers differ.
format: 1
name: retail-mediatek
description: A retail MediaTek phone on a USB cable, which shows only its CPUs
like: dimensity-8050
compute: compute/dimensity-8050.yaml
root: false
shell_may_read: []
features: [battery, charger, secure_lock_screen, ppm]
commands:
  dumpsys SurfaceFlinger: "GLES: ARM, Mali-G77 MC9, OpenGL ES 3.2 v1.r32p1-01eac0"
  lshal -i: |
    android.hardware.neuralnetworks@1.3::IDevice/mtk-gpu
    android.hardware.neuralnetworks@1.3::IDevice/mtk-neuron
