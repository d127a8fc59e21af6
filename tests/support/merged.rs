//! Several test targets as one program, which compiles much faster. `.ci/merge-tests` explains.
#![allow(unused, private_interfaces, private_bounds, reason = "each target is linted by itself")]

include!(env!("MERGED_TESTS", "set MERGED_TESTS to what .ci/merge-tests prints"));
