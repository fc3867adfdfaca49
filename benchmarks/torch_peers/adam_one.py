def adam_apply_one(input0, input1, input2, input3, input4, mul0_x, mul1_x, mul2_x, mul3_x, add2_y):
    v = input0.square() * mul3_x + input1 * mul2_x
    m = input2 * mul0_x + input0 * mul1_x
    return v, m, input3 - m / (v.sqrt() + add2_y) * input4


def adam_apply_one_with_decay(input0, input1, input2, input3, input4, mul0_x, mul1_x, mul2_x, mul3_x, mul4_x, add2_y):
    decayed = input3 * (1 - mul4_x * input4)
    return adam_apply_one(input0, input1, input2, decayed, input4, mul0_x, mul1_x, mul2_x, mul3_x, add2_y)


adam_apply_one_assign = adam_apply_one
adam_apply_one_with_decay_assign = adam_apply_one_with_decay
