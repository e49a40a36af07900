//! Generates the blocking client's calls from the async client's.

/// Wraps an `impl` block of async calls, and also defines each call on the type of the same name in
/// [`blocking`](crate::blocking). `#[also_for(Type)]` defines the calls on a second type too.
macro_rules! define_calls {
    (#[also_for($second_client:ident)] $(#[doc = $doc:literal])* impl $client:ident $calls:tt) => {
        define_calls!($(#[doc = $doc])* impl $client $calls);
        define_calls!(impl $second_client $calls);
    };
    ($(#[doc = $doc:literal])* impl $client:ident {$(
        $(#[$attribute:meta])*
        pub async fn $call:ident(
            &mut $receiver:ident $(, $parameter:ident: $type:ty)* $(,)?
        ) -> $result:ty $body:block
    )*}) => {
        $(#[doc = $doc])*
        impl $client {$(
            $(#[$attribute])*
            pub async fn $call(&mut $receiver $(, $parameter: $type)*) -> $result $body
        )*}

        $(#[doc = $doc])*
        impl $crate::blocking::$client {$(
            #[doc = concat!(
                "The blocking form of [`", stringify!($client), "::", stringify!($call), "`]."
            )]
            pub fn $call(&self $(, $parameter: $type)*) -> $result {
                self.runtime.block_on(self.client.clone().$call($($parameter),*))
            }
        )*}
    };
}
pub(crate) use define_calls;
