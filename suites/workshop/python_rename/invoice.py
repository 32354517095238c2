from tax import calc


def recalculate(amounts):
    net = sum(amounts)
    return net + calc(net)
