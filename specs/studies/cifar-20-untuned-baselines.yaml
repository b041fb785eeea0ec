# More methods for cifar-20's table, untuned like the others. `cil-bench leaderboard` joins the two folders.
extends: cifar-20.yaml
name: cifar-20
methods: [ewc, replay, eeil, der, gdumb, joint]
