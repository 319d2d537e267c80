#include "vulkan.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#include "records.h"

#define MAX_DEVICES 16

enum { STRUCTURE_INSTANCE_CREATE_INFO = 1, DEVICE_TYPE_CPU = 4 };

/* VkInstanceCreateInfo and VkPhysicalDeviceProperties, as far as they are used. */
typedef struct {
    int32_t structure_type;
    void *zeros[8];
} InstanceInfo;

typedef struct {
    uint32_t api_version, driver_version, vendor, device, type;
    char name[256];
    uint64_t limits_and_the_rest[128];
} DeviceProperties;

/* Returns how many there are. */
static uint32_t find_devices(void *loader, DeviceProperties found[MAX_DEVICES]) {
    int (*create)(const InstanceInfo *, const void *allocator, void **instance) = dlsym(loader, "vkCreateInstance");
    int (*enumerate)(void *instance, uint32_t *count, void **devices) = dlsym(loader, "vkEnumeratePhysicalDevices");
    void (*get_properties)(void *device, DeviceProperties *) = dlsym(loader, "vkGetPhysicalDeviceProperties");
    InstanceInfo info = {.structure_type = STRUCTURE_INSTANCE_CREATE_INFO};
    void *instance, *devices[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    if (!create || !enumerate || !get_properties) return 0;
    if (create(&info, NULL, &instance) != 0 || enumerate(instance, &count, devices) < 0) return 0;
    for (uint32_t index = 0; index < count; index++) get_properties(devices[index], &found[index]);
    return count;
}

void list_vulkan_devices(void) {
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
    if (!loader) loader = dlopen("libvulkan.so", RTLD_NOW); /* Android's name for it */
    /* Before the record begins, since a driver may print as it starts. */
    DeviceProperties devices[MAX_DEVICES];
    uint32_t count = loader ? find_devices(loader, devices) : 0;
    printf("@hb info gpus [");
    for (uint32_t index = 0; index < count; index++) {
        printf("%s[", index ? "," : "");
        put_json_string(devices[index].name);
        printf(",%s]", devices[index].type == DEVICE_TYPE_CPU ? "true" : "false");
    }
    puts("]");
}
