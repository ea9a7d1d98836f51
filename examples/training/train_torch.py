"""Trains a small convolutional network in PyTorch to tell which photo a patch comes from."""

import patches
import torch
from torch import nn


def main() -> None:
    args = patches.parse_arguments(__doc__)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, patches.CLASSES),
    ).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def logits(images: torch.Tensor) -> torch.Tensor:
        return model(images.permute(0, 3, 1, 2))  # Images have their channels last.

    dataset = patches.batches(args.steps, seed=1)
    for epoch in range(args.epochs):
        losses = []
        # Each iterator shuffles and crops anew, and keeps two batches on their way to the device.
        for images, labels in dataset.as_torch_iterator(device):
            loss = nn.functional.cross_entropy(logits(images), labels.long())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        print(f"epoch {epoch}: loss {torch.stack(losses).mean():.3f}")

    with torch.no_grad():
        unseen = patches.batches(20, seed=2).as_torch_iterator(device)
        hits = torch.cat([logits(images).argmax(1) == labels for images, labels in unseen])
    print(f"accuracy on new patches: {hits.float().mean():.2f}")


if __name__ == "__main__":
    main()
