// Calls a function of a module and a method, ten times each.
mod store {
    pub struct Shelf {
        pub stock: u64,
    }

    impl Shelf {
        #[inline(never)]
        pub fn take(&mut self, amount: u64) -> u64 {
            self.stock -= amount;
            self.stock
        }
    }

    #[inline(never)]
    pub fn price(item: i32) -> i32 {
        item * 3
    }
}

fn main() {
    let mut shelf = store::Shelf { stock: 100 };
    for item in 0..10 {
        println!("{} {}", store::price(item), shelf.take(item as u64));
    }
}
