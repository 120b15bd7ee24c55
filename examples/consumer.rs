//! A program that reads its own events, and matches on their tags.

use std::error::Error;

use runtime_events::{Cursor, Span, events};

#[events]
mod shop {
    use runtime_events::event;

    #[event("shop.stock")]
    pub struct Stock(pub u32);

    #[event("shop.sold")]
    pub struct Sold<'a> {
        pub item: &'a str,
        pub cents: u64,
    }

    #[event("shop.checkout", span)]
    pub struct Checkout {
        pub customer: u32,
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    runtime_events::start()?;
    let mut cursor = Cursor::current()?;

    for (customer, item, cents) in [(1, "tea", 350), (2, "scone", 275)] {
        let _checkout = shop::Checkout { customer }.enter();
        shop::Sold { item, cents }.emit();
        shop::Stock(10 - customer).emit();
    }

    while let Some(record) = cursor.read()? {
        match record.decode::<shop::Tag>()? {
            Some(shop::Tag::Checkout(Span::Begin(checkout))) => {
                println!("customer {}", checkout.customer)
            }
            Some(shop::Tag::Sold(sold)) => println!("  {} for {} cents", sold.item, sold.cents),
            Some(shop::Tag::Stock(shop::Stock(left))) => println!("  {left} left"),
            Some(shop::Tag::Checkout(Span::End)) => {
                println!("  took {} ns", record.duration_ns().unwrap_or_default());
            }
            _ => {}
        }
    }
    Ok(())
}
