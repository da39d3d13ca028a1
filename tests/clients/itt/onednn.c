/* Ten runs of one primitive of oneDNN 2. */
#include <dnnl.h>

int main(void) {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_memory_desc_t layout;
    dnnl_memory_t tensor;
    dnnl_eltwise_desc_t relu;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    int failed = dnnl_engine_create(&engine, dnnl_cpu, 0) ||
                 dnnl_stream_create(&stream, engine, dnnl_stream_default_flags) ||
                 dnnl_memory_desc_init_by_tag(&layout, 2, (dnnl_dims_t){64, 4096}, dnnl_f32, dnnl_ab) ||
                 dnnl_memory_create(&tensor, &layout, engine, DNNL_MEMORY_ALLOCATE) ||
                 dnnl_eltwise_forward_desc_init(&relu, dnnl_forward_inference, dnnl_eltwise_relu, &layout, 0, 0) ||
                 dnnl_primitive_desc_create(&description, &relu, NULL, engine, NULL) ||
                 dnnl_primitive_create(&primitive, description);
    for (int run = 0; run < 10 && !failed; run++)
        failed = dnnl_primitive_execute(primitive, stream, 2,
                                        (dnnl_exec_arg_t[]){{DNNL_ARG_SRC, tensor}, {DNNL_ARG_DST, tensor}});
    return failed;
}
