#include "codec/encode/profile.h"

const struct qfs_profile qfs_profiles[] = {
    {"mobile", {{"Q4_K_S", "Q4_0"}, {"Q4_K_M", "Q4_K_S"}, {"Q3_K_M", "Q3_K_S"}}},
    {"balanced", {{"Q5_K_M", "Q4_K_M"}, {"Q5_K_M", "Q5_K_S"}, {"Q4_K_M", "Q5_K_M"}}},
    {"quality", {{"Q8_0", "Q6_K"}, {"Q6_K", "Q5_K_M"}, {"Q5_K_M", "Q6_K"}}},
    {"server", {{"F16", "Q8_0"}, {"Q8_0", "Q6_K"}, {"Q6_K", "Q5_K_M"}}},
    {"thinking", {{"Q6_K", "Q5_K_M"}, {"Q6_K", "Q8_0"}, {"Q5_K_M", "Q6_K"}}},
    {0},
};

unsigned qfs_profile_size(uint64_t parameters)
{
    const uint64_t billion = 1000000000;

    return (unsigned)(parameters >= billion) + (parameters > 3 * billion);
}
