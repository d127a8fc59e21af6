//! The pool, the schedules, and stopping and resuming.

use crate::models::{Data, Model, bare, full, snapshot};
use losskit::gan::{self, CycleGan, Game, Gan, NonFinite, Pool, Schedule, Side, Source, Trainer};
use losskit::model::{BoxError, Network, Optimizer, Random};
use losskit::penalty::GradientPenalty;

/// The one-hot and continuous codes stay, so that only the generated data differs by batch.
fn with_noise(seed: u64) -> Data {
    let mut data = Data::new(0, 4);
    data.0[1] = Data::new(seed, 4).0[1].clone();
    data
}

#[test]
fn a_full_pool_hands_out_each_earlier_batch_at_most_once() {
    const STEPS: usize = 400;
    let loss = |gan: &mut Model, step: usize| with_noise(step as u64).loss(gan, Side::Discriminator);
    let fresh: Vec<f64> = (0..STEPS).map(|step| loss(&mut bare(1), step)).collect();
    for (probability, expected) in [(0.0, 0..=0), (0.25, 70..=130), (1.0, STEPS - 5..=STEPS - 5)] {
        let (mut gan, mut handed_out, mut ages) =
            (bare(1).pool(Pool::new(5, probability)), Vec::new(), Vec::new());
        for step in 0..STEPS {
            let found = loss(&mut gan, step);
            let origin = fresh[..=step].iter().position(|&loss| loss == found).unwrap();
            if origin != step {
                assert!(step >= 5 && !handed_out.contains(&origin));
                handed_out.push(origin);
                ages.push(step - origin);
            }
        }
        assert!(expected.contains(&ages.len()), "{} at {probability}", ages.len());
        assert!(ages.is_empty() || (ages.contains(&1) && ages.iter().any(|&age| age > 10)));
    }
}

#[test]
fn the_pool_serves_neither_the_generator_nor_a_batch_of_another_size() {
    let mut pooled = bare(1).pool(Pool::new(1, 1.0));
    Data::new(1, 4).loss(&mut pooled, Side::Discriminator);
    for (data, side) in [(Data::new(2, 4), Side::Generator), (Data::new(2, 3), Side::Discriminator)] {
        assert_eq!(data.loss(&mut pooled, side), data.loss(&mut bare(1), side));
    }
}

#[test]
fn data_that_is_not_finite_stays_out_of_the_pool() {
    // Tanh makes finite data of an infinite input, which is stored with it.
    for value in [f64::NAN, f64::INFINITY] {
        let (mut pooled, mut poisoned) = (bare(1).pool(Pool::new(1, 1.0)), with_noise(2));
        poisoned.0[1][0] = value;
        let first = with_noise(1).loss(&mut pooled, Side::Discriminator);
        assert_eq!(poisoned.loss(&mut pooled, Side::Discriminator), first);
        assert_eq!(with_noise(3).loss(&mut pooled, Side::Discriminator), first);

        let mut state = snapshot(&pooled);
        state.put("pool/0/1", losskit::View::vector(&[value]));
        assert_eq!(pooled.restore("", &state).unwrap_err().to_string(), "pool/0/1: is not finite");
    }
}

#[test]
fn the_penalty_moves_its_points_by_the_seed() {
    let losses = |seed| {
        let mut gan = full(1).seed(seed);
        [(); 2].map(|()| Data::new(1, 4).loss(&mut gan, Side::Discriminator))
    };
    assert_eq!(losses(1), losses(1));
    assert_ne!(losses(1)[0], losses(1)[1]);
    assert_ne!(losses(1)[0], losses(2)[0]);
}

fn random_batches() -> impl Source<f64> {
    gan::from_fn(|random, run| Data::new(random.below(1000) as u64, 4).lend(run))
}

#[test]
fn each_update_takes_its_own_batch_and_a_joint_one_shares_it() {
    for (schedule, expected) in [
        (Schedule::sequential(2, 3), "|g|g|d|d|d"),
        (Schedule::joint(3, 5), "|gd|gd|gd|d|d"),
        (Schedule::joint(3, 1), "|gd|g|g"),
        (Schedule::sequential(0, 0), ""),
    ] {
        let log = std::cell::RefCell::new(String::new());
        let mut source = gan::from_fn(|_, run| {
            log.borrow_mut().push('|');
            Data::new(1, 4).lend(run)
        });
        let mut report = |name: &str, _| log.borrow_mut().extend(name.ends_with("total").then(|| &name[..1]));
        let mut trainer = Trainer::new(schedule).starting_at(9);
        trainer.step(&mut bare(1), &mut source, &mut Random::new(0), &mut report).unwrap();
        assert_eq!((log.borrow().as_str(), trainer.global_step()), (expected, 10));
    }
}

/// The error of joint step 7, which must leave the game as it was.
fn failure(game: &mut dyn Game<f64>, source: &mut dyn Source<f64>) -> BoxError {
    let (mut trainer, before) = (Trainer::new(Schedule::joint(1, 1)).starting_at(6), snapshot(game));
    let error = trainer.step(game, source, &mut Random::new(0), &mut |_, _| {}).unwrap_err();
    assert_eq!((snapshot(game), trainer.global_step()), (before, 6));
    error
}

#[test]
fn a_term_or_gradient_that_is_not_finite_stops_both_sides() {
    // The generator's loss does not read the real data, and tanh makes an infinite input finite.
    for (tensor, value, term) in [
        (0, f64::NAN, "discriminator/adversarial"),
        (1, f64::NAN, "generator/adversarial"),
        (1, f64::INFINITY, "generator/gradient"),
    ] {
        let mut data = Data::new(1, 4);
        data.0[tensor][0] = value;
        let error = data.lend(|mut batch| failure(&mut bare(1).pool(Pool::new(2, 0.5)), &mut batch));
        assert_eq!(error.downcast_ref(), Some(&NonFinite::new(7, term)));
    }
}

#[test]
fn an_optimizer_that_refuses_stops_every_network_of_the_update() {
    let broken = |side| {
        let mut gan = bare(3);
        let network = if side == Side::Generator { gan.generator_mut() } else { gan.discriminator_mut() };
        network.design.optimizer = Optimizer::adam(-1.0);
        gan
    };
    let games: [&mut dyn Game<f64>; 3] = [
        &mut broken(Side::Discriminator),
        &mut CycleGan::new(bare(1), broken(Side::Generator)),
        &mut CycleGan::new(bare(1), broken(Side::Discriminator)),
    ];
    for game in games {
        let error = Data::new(1, 4).lend(|mut batch| failure(game, &mut batch));
        assert!(error.to_string().contains("learning_rate: is -1"), "{error}");
    }
}

#[test]
fn a_failure_in_the_second_half_leaves_the_first_pool_as_it_was() {
    let mut game = CycleGan::new(full(1).pool(Pool::new(2, 0.5)), bare(3).pool(Pool::new(2, 1.5)));
    let before = snapshot(&game);
    assert!(Data::new(1, 4).terms(&mut game, Side::Discriminator).is_err());
    assert_eq!(snapshot(&game), before);
}

#[test]
fn a_source_must_lend_one_batch_and_pass_its_error_on() {
    let (data, empty) = (Data::new(1, 4), losskit::gan::Batch::new(losskit::View::vector(&[]), &[]));
    let message = |source: &mut dyn Source<f64>| failure(&mut bare(1), source).to_string();
    assert!(message(&mut gan::from_fn(|_, _| Ok(()))).contains("lent 0 batches"));
    assert!(
        message(&mut gan::from_fn(|_, run| data.lend(|batch| run(batch).and(run(batch))))).contains("lent 2")
    );
    assert!(message(&mut gan::from_fn(|_, run| run(empty).or(Ok(())))).contains("dropped the error"));
    assert_eq!(message(&mut gan::from_fn(|_, _| Err("disk on fire".into()))), "disk on fire");
}

#[test]
fn a_restored_game_goes_on_bit_for_bit() {
    let game = |seed, capacity| {
        let half = |seed| full(seed).pool(Pool::new(capacity, 0.5)).seed(seed);
        CycleGan::new(half(seed), half(seed + 2))
    };
    let train = |game: &mut dyn Game<f64>, seed| {
        let (mut trainer, mut random) = (Trainer::new(Schedule::joint(1, 2)), Random::new(seed));
        (0..4).for_each(|_| trainer.step(game, &mut random_batches(), &mut random, &mut |_, _| {}).unwrap());
        snapshot(game)
    };
    let (mut unbroken, mut resumed) = (game(1, 3), game(9, 3));
    let saved = train(&mut unbroken, 1);
    resumed.restore("", &saved).unwrap();
    assert_eq!(train(&mut resumed, 2), train(&mut unbroken, 2));
    assert_eq!(
        game(1, 2).restore("", &saved).unwrap_err().to_string(),
        "x2y/pool: holds 3 batches, expected at most 2"
    );
}

#[test]
fn boxed_and_borrowed_networks_train_as_owned_ones() {
    let train = |game: &mut dyn Game<f64>| {
        game.restore("", &snapshot(&bare(5))).unwrap();
        let mut trainer = Trainer::new(Schedule::joint(1, 2));
        trainer.step(game, &mut random_batches(), &mut Random::new(1), &mut |_, _| {}).unwrap();
        snapshot(game)
    };
    let (generator, mut critic) = bare(1).into_networks();
    let generator: Box<dyn Network<f64>> = Box::new(generator);
    let (gan, penalty) = (Gan::new(generator, &mut critic).conditional(&[2]), GradientPenalty::new());
    let owned = train(&mut bare(3).gradient_penalty(1.0, penalty));
    assert_eq!(train(&mut gan.gradient_penalty(1.0, penalty)), owned);
}
