//! The front service, which answers the customers.

use std::net::SocketAddr;
use std::thread;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::Request;
use axum::routing::get;
use deadpool_redis::redis::{
    self, AsyncCommands, AsyncConnectionConfig, aio::MultiplexedConnection,
};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use runtime_events::sources::{self, tower::ClientService};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tower::{Layer, ServiceExt};
use tracing::instrument;

use crate::jobs::{self, Shared};
use crate::partners;
use crate::work::{self, Failure, QUICK, Result, SLOW, UNLUCKY, time_for};

#[derive(Clone)]
struct Shop {
    shared: Shared,
    vouchers: MultiplexedConnection,
    http: ClientService<Client<HttpConnector, Body>>,
    back: SocketAddr,
    printer: SocketAddr,
    tax_office: SocketAddr,
}

pub async fn start(redis: SocketAddr, back: SocketAddr) -> Result<SocketAddr> {
    let (url, (emails, outbox)) = (format!("redis://{redis}"), mpsc::channel(1));
    tokio::spawn(jobs::send_emails(outbox));
    let patient =
        AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    let client = redis::Client::open(&*url)?;
    let vouchers = client.get_multiplexed_async_connection_with_config(&patient).await?;
    let carts = deadpool_redis::Manager::new_with_config(&*url, patient)?;
    let shop = Shop {
        shared: Shared::new(deadpool_redis::Pool::builder(carts).max_size(1).build()?, emails),
        vouchers,
        http: sources::tower::client().layer(Client::builder(TokioExecutor::new()).build_http()),
        back,
        printer: partners::start_printer()?,
        tax_office: partners::start_tax_office()?,
    };
    let app = Router::new()
        .route("/account/{id}", get(account))
        .route("/price/{id}", get(read_price))
        .route("/thumbnail/{id}", get(resize_image))
        .route("/cart/{id}", get(load_cart))
        .route("/order/{id}", get(queue_email))
        .route("/invoice/{id}", get(invoice))
        .route("/quotes/{id}", get(compare_quotes))
        .route("/login/{id}", get(login))
        .route("/suggestions/{id}", get(suggest))
        .route("/payment/{id}", get(payment))
        .route("/label/{id}", get(print_label))
        .route("/voucher/{id}", get(take_voucher))
        .route("/tax/{id}", get(fetch_tax))
        .route("/product/{id}", get(product))
        .route("/delivery/{id}", get(delivery))
        .route("/checkout/{id}", get(reserve_stock))
        .route("/shipping/{id}", get(estimate_shipping))
        .route("/search/{id}", get(search))
        .merge(jobs::routes(shop.shared.clone()))
        .layer(sources::tower::server());
    work::serve(app.with_state(shop)).await
}

// These requests wait for something that a job holds.

async fn account(State(shop): State<Shop>, Path(id): Path<u32>) -> String {
    auth(&shop, id).await;
    format!("account {id}")
}

#[instrument(skip_all)]
async fn auth(shop: &Shop, id: u32) {
    let mut sessions = shop.shared.sessions.lock().await;
    sleep(QUICK).await;
    sessions.insert(id);
}

#[instrument(skip_all)]
async fn read_price(State(shop): State<Shop>, Path(id): Path<usize>) -> String {
    let prices = shop.shared.prices.read().await;
    format!("{} cents", prices[id % prices.len()])
}

#[instrument(skip_all)]
async fn resize_image(State(shop): State<Shop>) -> Result<()> {
    let _permit = shop.shared.resizers.acquire().await?;
    sleep(QUICK).await;
    Ok(())
}

#[instrument(skip_all)]
async fn load_cart(State(shop): State<Shop>, Path(id): Path<u32>) -> Result {
    let items: u32 = shop.shared.carts.get().await?.incr(format!("cart:{id}"), 1).await?;
    Ok(format!("{items} items"))
}

#[instrument(skip_all)]
async fn queue_email(State(shop): State<Shop>, Path(id): Path<u32>) -> Result<()> {
    Ok(shop.shared.emails.send(id).await?)
}

// These wait for a task.

#[instrument(skip_all)]
async fn invoice(Path(id): Path<u32>) -> Result<()> {
    Ok(tokio::spawn(render_invoice(id)).await?)
}

#[instrument(skip_all)]
async fn render_invoice(id: u32) {
    fetch_logo(id).await;
    lay_out_page().await;
}

#[instrument(skip_all)]
async fn fetch_logo(id: u32) {
    sleep(time_for(id)).await;
}

#[instrument]
async fn lay_out_page() {
    sleep(QUICK).await;
}

#[instrument(skip_all)]
async fn compare_quotes(Path(id): Path<u32>) -> String {
    let mut quotes = JoinSet::new();
    quotes.spawn(ask_railway());
    quotes.spawn(ask_airline(id));
    format!("{:?} cents", quotes.join_all().await)
}

#[instrument]
async fn ask_railway() -> u32 {
    sleep(QUICK).await;
    490
}

#[instrument(skip_all)]
async fn ask_airline(id: u32) -> u32 {
    sleep(time_for(id)).await;
    1250
}

#[instrument(skip_all)]
async fn login(Path(id): Path<u32>) -> Result<()> {
    Ok(tokio::task::spawn_blocking(move || check_password(id)).await?)
}

#[instrument(skip_all)]
fn check_password(id: u32) {
    thread::sleep(time_for(id));
}

#[instrument(skip_all)]
async fn suggest(Path(id): Path<u32>) -> Result<()> {
    Ok(sources::tokio::spawn(rank_items(id)).await?)
}

#[instrument(skip_all)]
async fn rank_items(id: u32) {
    sleep(time_for(id)).await;
}

// These wait for a timer, or for another program.

async fn payment(Path(id): Path<u32>) -> &'static str {
    back_off(id).await;
    "paid"
}

#[instrument(skip_all)]
async fn back_off(id: u32) {
    sleep(time_for(id)).await;
}

#[instrument(skip_all)]
async fn print_label(State(shop): State<Shop>, Path(id): Path<u32>) -> Result {
    let (mut printer, mut answer) = (TcpStream::connect(shop.printer).await?, String::new());
    printer.write_all(format!("{id}\n").as_bytes()).await?;
    printer.read_to_string(&mut answer).await?;
    Ok(answer)
}

/// Redis holds back its reply for a while if there is no voucher.
#[instrument(skip_all)]
async fn take_voucher(State(mut shop): State<Shop>, Path(id): Path<u32>) -> Result {
    if id != UNLUCKY {
        () = shop.vouchers.rpush("vouchers", "10% off").await?;
    }
    let found: Option<[String; 2]> = shop.vouchers.blpop("vouchers", SLOW.as_secs_f64()).await?;
    Ok(found.map(|[_, voucher]| voucher).unwrap_or_default())
}

#[instrument(skip_all)]
async fn fetch_tax(State(shop): State<Shop>, Path(id): Path<u32>) -> Result {
    shop.fetch(format!("http://{}/rate/{id}", shop.tax_office)).await
}

#[instrument(skip_all)]
async fn reserve_stock(State(shop): State<Shop>, Path(id): Path<u32>) -> Result {
    shop.fetch(format!("http://{}/stock/{id}", shop.back)).await
}

#[instrument(skip_all)]
async fn estimate_shipping(State(shop): State<Shop>, Path(id): Path<u32>) -> Result {
    shop.fetch(format!("http://{}/route/{id}", shop.back)).await
}

impl Shop {
    async fn fetch(&self, url: String) -> Result {
        let response = self.http.clone().oneshot(Request::get(&url).body(Body::empty())?).await?;
        if !response.status().is_success() {
            return Err(Failure(format!("{url} answered {}", response.status())));
        }
        let body = to_bytes(Body::new(response.into_body()), 1 << 20).await?;
        Ok(String::from_utf8(body.into())?)
    }
}

// These wait for two things at once.

#[instrument(skip_all)]
async fn product(Path(id): Path<u32>) {
    tokio::join!(load_reviews(id), load_details());
}

#[instrument(skip_all)]
async fn load_reviews(id: u32) {
    sleep(time_for(id)).await;
}

#[instrument]
async fn load_details() {
    sleep(QUICK).await;
}

#[instrument(skip_all)]
async fn delivery(Path(id): Path<u32>) -> &'static str {
    tokio::select! {
        biased;
        () = ask_courier(id) => "tomorrow",
        () = deadline() => "soon",
    }
}

#[instrument(skip_all)]
async fn ask_courier(id: u32) {
    sleep(if id == UNLUCKY { 100 * SLOW } else { QUICK }).await;
}

#[instrument]
async fn deadline() {
    sleep(SLOW).await;
}

// This one waits for its worker.

#[instrument(skip_all)]
async fn search(Path(id): Path<u32>) {
    if id == UNLUCKY {
        tokio::spawn(rebuild_index());
    }
    sleep(QUICK).await;
    // Lets the other task run first, even if the timer was already due.
    tokio::task::yield_now().await;
}

/// Blocks, which an async function must not do.
#[instrument]
async fn rebuild_index() {
    thread::sleep(SLOW);
}
