"""Small problems with known answers, which test a GPU and make it compile its kernels."""


def rehearse(gpu, each):
    pass
