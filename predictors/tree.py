"""A decision tree, and the example of how to wrap a scikit-learn estimator."""

from sklearn.tree import DecisionTreeRegressor

from predictors.estimator import EstimatorPredictor


class Tree(EstimatorPredictor):
    """Splits on the bits of a state, so it learns a table, such as a state machine's, in one pass.

    >>> import numpy as np
    >>> tree = Tree(1)
    >>> for before, after in [(3, 14), (14, 15), (15, 92), (92, 3)]:
    ...     tree.learn(np.uint64([before]), np.uint64([after]))
    >>> tree.predict(np.uint64([15])).tolist()
    [92]
    """

    def __init__(self, words: int) -> None:
        # On labels of 0 and 1 a regressor splits as a classifier does, and checks its input far faster.
        super().__init__(words, DecisionTreeRegressor())
