/* Asking Vulkan's loader which GPUs there are. Few runtimes say whether theirs is a real one. */
#pragma once

/* The record `gpus`: each device's name, and whether it is software. Empty where there is no Vulkan. */
void list_vulkan_devices(void);
