//! Dense typed indices. Each indexes any `Vec` or slice that is kept in its order.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The id at `index`; the size limits keep every index within 32 bits.
            #[inline]
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            /// The position that this id stands for.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        ids!(@index $name, Vec<T>);
        ids!(@index $name, [T]);
    )*};
    (@index $name:ident, $list:ty) => {
        impl<T> std::ops::Index<$name> for $list {
            type Output = T;

            #[inline]
            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> std::ops::IndexMut<$name> for $list {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }
    };
}

ids! {
    /// A node, in the order of the description.
    NodeId,
    /// A service, in the order of the description.
    ServiceId,
    /// A partition, in the order of the description, across all services.
    PartitionId,
    /// A metric.
    MetricId,
    /// A domain of one tree.
    DomainId,
    /// The node sets that some services share.
    PoolId,
    /// An application group or a shared service package.
    GroupId,
    /// One instance of a rule that joins partitions.
    CouplingId,
    /// A load for every metric. Equal loads have equal ids.
    LoadId,
}
