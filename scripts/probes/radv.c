// Compiles a compute shader with the first Vulkan driver, and prints the driver's statistics as
// one JSON object. With RADV_FORCE_FAMILY set, Mesa compiles for that AMD chip without the card.
//
// usage: radv SHADER.spv
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
#define VK(call) REQUIRE((call) >= VK_SUCCESS)

enum { MAX_WORDS = 1 << 20, MAX_BINDINGS = 16, MAX_STATISTICS = 64 };
enum { OP_ENTRY_POINT = 15, OP_VARIABLE = 59, OP_DECORATE = 71, BINDING = 33, UNIFORM = 2 };

static uint32_t code[MAX_WORDS];
static const char *entry_point;
static VkDescriptorSetLayoutBinding bindings[MAX_BINDINGS];
static uint32_t binding_count;

// Finds the entry point's name and the buffers, which are all in set 0.
static void reflect(size_t words) {
    uint32_t variables[MAX_BINDINGS];
    for (uint32_t *op = code + 5; op < code + words; op += *op >> 16) {
        uint32_t opcode = *op & 0xffff;
        if (opcode == OP_ENTRY_POINT) entry_point = (const char *)(op + 3);
        if (opcode == OP_DECORATE && op[2] == BINDING) {
            REQUIRE(binding_count < MAX_BINDINGS);
            variables[binding_count] = op[1];
            bindings[binding_count++] = (VkDescriptorSetLayoutBinding){
                op[3], VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        }
        if (opcode == OP_VARIABLE && op[3] == UNIFORM)
            for (uint32_t i = 0; i < binding_count; i++)
                if (variables[i] == op[2]) bindings[i].descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
    }
}

static VkDevice open_device(void) {
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo instance_info = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application};
    VkInstance instance;
    VK(vkCreateInstance(&instance_info, NULL, &instance));
    uint32_t count = 1;
    VkPhysicalDevice chip;
    VK(vkEnumeratePhysicalDevices(instance, &count, &chip));
    REQUIRE(count == 1);

    const char *extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics = {
        TYPE(PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR), .pipelineExecutableInfo = VK_TRUE};
    VkPhysicalDeviceFeatures features = {.robustBufferAccess = VK_TRUE, .shaderInt64 = VK_TRUE, .shaderFloat64 = VK_TRUE};
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {
        TYPE(DEVICE_CREATE_INFO), .pNext = &statistics, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
        .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension, .pEnabledFeatures = &features};
    VkDevice device;
    VK(vkCreateDevice(chip, &device_info, NULL, &device));
    return device;
}

static VkPipeline compile(VkDevice device, size_t words) {
    VkShaderModuleCreateInfo module_info = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = 4 * words, .pCode = code};
    VkShaderModule module;
    VK(vkCreateShaderModule(device, &module_info, NULL, &module));
    VkDescriptorSetLayoutCreateInfo set_info = {
        TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = binding_count, .pBindings = bindings};
    VkDescriptorSetLayout set;
    VK(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set));
    VkPipelineLayoutCreateInfo layout_info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1, .pSetLayouts = &set};
    VkPipelineLayout layout;
    VK(vkCreatePipelineLayout(device, &layout_info, NULL, &layout));
    VkComputePipelineCreateInfo pipeline_info = {
        TYPE(COMPUTE_PIPELINE_CREATE_INFO), .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR, .layout = layout,
        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module,
                  .pName = entry_point}};
    VkPipeline pipeline;
    VK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &pipeline_info, NULL, &pipeline));
    return pipeline;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    FILE *file = fopen(argv[1], "rb");
    REQUIRE(file);
    size_t words = fread(code, sizeof *code, MAX_WORDS, file);
    REQUIRE(feof(file));
    reflect(words);
    REQUIRE(entry_point);

    VkDevice device = open_device();
    VkPipelineExecutableInfoKHR executable = {TYPE(PIPELINE_EXECUTABLE_INFO_KHR), .pipeline = compile(device, words)};
    VkPipelineExecutableStatisticKHR statistics[MAX_STATISTICS];
    uint32_t count = MAX_STATISTICS;
    for (uint32_t i = 0; i < count; i++)
        statistics[i] = (VkPipelineExecutableStatisticKHR){TYPE(PIPELINE_EXECUTABLE_STATISTIC_KHR)};
    PFN_vkGetPipelineExecutableStatisticsKHR get_statistics =
        (PFN_vkGetPipelineExecutableStatisticsKHR)vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR");
    VK(get_statistics(device, &executable, &count, statistics));
    for (uint32_t i = 0; i < count; i++)
        printf("%c\"%s\":%lu", i ? ',' : '{', statistics[i].name, statistics[i].value.u64);
    puts("}");
}
