from calc import add
assert add(40, 2) == 42
print('all done')
