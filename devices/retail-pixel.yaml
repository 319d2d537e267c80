# What the shell user may read follows the SELinux policy of a Pixel 8. A Pixel 7 hides the GPU's frequency too.
# SurfaceFlinger draws with Vulkan, so it names no GLES driver.
format: 1
name: retail-pixel
description: A retail Pixel on a USB cable, which shows the battery and the GPU's frequency
like: tensor-g2
compute: compute/tensor-g2.yaml
root: false
shell_may_read: ["/sys/class/power_supply/battery/*", "/sys/devices/platform/*.mali/cur_freq"]
features: [battery, charger, secure_lock_screen, odpm]
commands:
  dumpsys SurfaceFlinger: " ------------RE Vulkan----------"
  cmd gpu vkjson: '{"devices" : [{"driverInfo" : "v1.r46p0-01eac0", "vendorID" : 5045.0}]}'
  service list: "0 android.hardware.neuralnetworks.IDevice/google-edgetpu: []"
