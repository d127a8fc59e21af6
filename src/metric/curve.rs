//! Areas under the ROC and precision-recall curves.

use crate::math::{Total, log1p};
use crate::operand::Real;

/// `None` where undefined.
pub(crate) struct Areas<T> {
    pub(crate) roc: Option<T>,
    pub(crate) precision_recall: Option<T>,
    pub(crate) average_precision: Option<T>,
}

impl<T: Real> Areas<T> {
    /// What a NaN score makes of them.
    pub(super) const NAN: Self =
        Self { roc: Some(T::NAN), precision_recall: Some(T::NAN), average_precision: Some(T::NAN) };

    /// From the positive and negative weight of each group of tied scores, the highest first.
    pub(super) fn new(groups: impl Iterator<Item = [Total<T>; 2]> + Clone) -> Self {
        let [positives, negatives] = groups
            .clone()
            .fold([Total::ZERO; 2], |[a, b], [positive, negative]| [a.merge(positive), b.merge(negative)]);
        let [mut found, mut flagged, mut roc, mut interpolated, mut stepped] = [Total::<T>::ZERO; 5];
        // Rounding may carry a perfect score past 1; only negative weights truly take it there.
        let mut ceiling = T::ONE;
        for [positive, negative] in groups {
            if positive.sum < T::ZERO || negative.sum < T::ZERO {
                ceiling = T::INFINITY;
            }
            let (group, recall_step) = (positive.merge(negative), positive.over(positives));
            let height = found.over(positives) + recall_step * T::from(0.5);
            roc = roc.merge(Total::of(negative.over(negatives) * height));

            // Across a group, true positives grow in proportion to predicted ones (Davis and
            // Goadrich), so precision moves from its old value towards the group's own. On average
            // it keeps log(1 + g) / g of the difference, where g is the relative growth.
            let (own, growth) = (positive.over(group), group.over(flagged));
            let kept = if growth.is_zero() { T::ONE } else { log1p(growth) / growth };
            let kept = kept.zero_if(flagged.is_zero() || growth == T::INFINITY);
            let mean_precision = own * (T::ONE - kept) + found.over(flagged) * kept;
            interpolated = interpolated.merge(Total::of(mean_precision.weighted(recall_step)));

            (found, flagged) = (found.merge(positive), flagged.merge(group));
            stepped = stepped.merge(Total::of(recall_step * found.over(flagged)));
        }
        let area = |area: Total<T>| (!positives.is_zero()).then(|| area.value().at_most(ceiling));
        Self {
            roc: area(roc).filter(|_| !negatives.is_zero()),
            precision_recall: area(interpolated),
            average_precision: area(stepped),
        }
    }
}
