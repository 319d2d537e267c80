#include "layers.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libraries.h"
#include "records.h"
#include "reports.h"

enum { EXTRACT_WITHOUT_UNPACKING = 1 };

/* How a std::vector begins in libstdc++ and in libc++. */
typedef struct {
    void **begin, **end;
} Vector;

typedef struct {
    int count;
    Layer *items;
} Layers;

/* Those that compute something, or none if the library does not tell. */
static Layers layers_of(Net *net) {
    const Vector *(*get_layers)(void *net) = optional_function(NET_LAYERS);
    const Vector *all = get_layers ? get_layers(net->object) : NULL;
    /* In a build with NCNN_SIMPLESTL the second word is a count, and so less than any address. */
    if (!all || (uintptr_t)all->end <= (uintptr_t)all->begin) return (Layers){0};
    Layers layers = {0, allocate((size_t)(all->end - all->begin), sizeof(Layer))};
    for (void **object = all->begin; object < all->end; object++) {
        Layer layer = {*object};
        if (strcmp(ncnn.layer_get_type(&layer), "Input") && ncnn.layer_get_top_count(&layer))
            layers.items[layers.count++] = layer;
    }
    return layers;
}

void report_ncnn_placement(Net *net, const char *gpu) {
    /* ncnn turns this off by itself, as for a model with int8 layers. */
    bool uses_vulkan = ncnn.option_get_use_vulkan_compute(ncnn.net_get_option(net));
    Layers layers = layers_of(net);
    printf("@hb info placement {\"active\":[\"%s\"],\"operators\":[", uses_vulkan ? "Vulkan" : "CPU");
    for (int index = 0; index < layers.count; index++) {
        Layer *layer = &layers.items[index];
        printf("%s[\"%s\",", index ? "," : "", uses_vulkan && ncnn.layer_get_support_vulkan(layer) ? "Vulkan" : "CPU");
        put_json_string(ncnn.layer_get_type(layer));
        putchar(']');
    }
    putchar(']');
    if (gpu) {
        printf(",\"device\":");
        put_json_string(gpu);
    }
    puts("}");
    send_records();
    free(layers.items);
}

/* An extractor computes only what it lacks, so asking for each layer's output in turn times it. */
int time_ncnn_layers(Net *net, Extractor *extractor) {
    void (*set_light_mode)(Extractor *, bool) = required_function(EXTRACTOR_SET_LIGHT_MODE, "`layers`");
    int (*extract)(Extractor *, int blob, Mat *, int type) = required_function(EXTRACTOR_EXTRACT, "`layers`");
    Layers layers = layers_of(net);
    if (!layers.count) fail("`library` does not list a net's layers, which is needed for `layers`");
    set_light_mode(extractor, false);
    int status = 0;
    for (int index = 0; !status && index < layers.count; index++) {
        Layer *layer = &layers.items[index];
        int blob = ncnn.layer_get_top(layer, 0);
        Mat *output = ncnn.mat_create();
        int64_t start_ns = now_ns();
        status = extract(extractor, blob, output, EXTRACT_WITHOUT_UNPACKING);
        double time_ms = (double)(now_ns() - start_ns) / 1e6;
        ncnn.mat_destroy(output);
        report_step(index, ncnn.layer_get_name(layer), time_ms, false);
    }
    free(layers.items);
    return status;
}
