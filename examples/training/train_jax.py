"""Trains a two-layer network in JAX to tell which photo a patch comes from."""

import jax
import jax.numpy as jnp
import patches

Weights = dict[str, jax.Array]
HIDDEN = 64
LEARNING_RATE = 0.03


def initial_weights() -> Weights:
    first, second = jax.random.split(jax.random.key(0))
    draw = jax.nn.initializers.lecun_normal()
    return {
        "hidden": draw(first, (patches.SIDE**2 * 3, HIDDEN)),
        "bias": jnp.zeros(HIDDEN),
        "output": draw(second, (HIDDEN, patches.CLASSES)),
    }


def logits(weights: Weights, images: jax.Array) -> jax.Array:
    return jax.nn.relu(images.reshape(len(images), -1) @ weights["hidden"] + weights["bias"]) @ weights["output"]


def cross_entropy(weights: Weights, images: jax.Array, labels: jax.Array) -> jax.Array:
    return -jax.nn.log_softmax(logits(weights, images))[jnp.arange(len(labels)), labels].mean()


@jax.jit
def step(weights: Weights, images: jax.Array, labels: jax.Array) -> tuple[Weights, jax.Array]:
    loss, gradients = jax.value_and_grad(cross_entropy)(weights, images, labels)
    return jax.tree.map(lambda weight, gradient: weight - LEARNING_RATE * gradient, weights, gradients), loss


def main() -> None:
    args = patches.parse_arguments(__doc__)
    dataset, weights = patches.batches(args.steps, seed=1), initial_weights()
    for epoch in range(args.epochs):
        losses = []
        # Each iterator shuffles and crops anew, and keeps two batches on their way to the device.
        for images, labels in dataset.as_jax_iterator():
            weights, loss = step(weights, images, labels)
            losses.append(loss)
        print(f"epoch {epoch}: loss {jnp.stack(losses).mean():.3f}")

    unseen = patches.batches(20, seed=2).as_jax_iterator()
    hits = jnp.concatenate([logits(weights, images).argmax(1) == labels for images, labels in unseen])
    print(f"accuracy on new patches: {hits.mean():.2f}")


if __name__ == "__main__":
    main()
