"""The network that the tests of every torch-based trainer share."""

import torch

from noisy_data import X_TRAIN, X_VAL, Y_TRAIN, Y_VAL, val_mse

TRAINING = torch.utils.data.TensorDataset(torch.tensor(X_TRAIN), torch.tensor(Y_TRAIN))
VALIDATION = torch.utils.data.TensorDataset(torch.tensor(X_VAL), torch.tensor(Y_VAL))


def make_network():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(12, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1), torch.nn.Flatten(0)
    )


def val_loss(network):
    with torch.no_grad():
        return val_mse(network(VALIDATION.tensors[0]))
